#include "cpu/kernels/philox.h"
#include "support/unit.h"

/* The answers that Philox's authors give for inputs of all zeros and all ones. */
static void gives_the_known_answers(void **state) {
    (void)state;
    graft_random_bits zeros = graft_philox((graft_stream){0, 0}, 0);
    assert_int_equal(zeros.low, 0xe169c58d6627e8d5);
    assert_int_equal(zeros.high, 0x9b00dbd8bc57ac4c);
    graft_random_bits ones = graft_philox((graft_stream){UINT64_MAX, UINT64_MAX}, UINT64_MAX);
    assert_int_equal(ones.low, 0x41c83b0e408f276d);
    assert_int_equal(ones.high, 0x6d5451fda20bc7c6);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(gives_the_known_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
