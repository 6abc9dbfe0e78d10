/* The arena's layout, on random lifetimes. */
#include "runtime/planner.h"
#include "support/unit.h"

static unsigned draw(unsigned *seed, unsigned below) {
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 8) % below;
}

/* Gives the arena's size over the most that is alive at once. */
static double check_layout(unsigned seed, size_t count, unsigned longest_life) {
    graft_ctx cx = {.options = &graft_default_options};
    graft_placement *blocks = graft_scratch(&cx, count, sizeof *blocks);
    for (int i = 0, step = 0; (size_t)i < count; i++, step += (int)draw(&seed, 2)) {
        size_t bytes = draw(&seed, 100000);
        blocks[i] = (graft_placement){NULL, 0, bytes, step, step + (int)draw(&seed, longest_life)};
    }
    size_t total, live;
    assert_int_equal(graft_pack_blocks(&cx, blocks, count, &total, &live), GRAFT_OK);
    assert_true(total >= live);
    for (const graft_placement *a = blocks; a < blocks + count; a++) {
        assert_true(a->offset % GRAFT_ALIGN == 0 && a->offset + a->bytes <= total);
        for (const graft_placement *b = a + 1; b < blocks + count && b->first_step <= a->last_step;
             b++)
            assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
    }
    graft_ctx_release(&cx);
    return live ? (double)total / (double)live : 1;
}

static void live_blocks_never_overlap(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < 300; seed++)
        assert_true(check_layout(seed, seed % 97, 1 + seed % 13) < 1.5);
    assert_true(check_layout(1, 5000, 800) < 1.5); /* too many to search */
    check_layout(2, 8000, 4000);                   /* more gaps than the sweep keeps */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(live_blocks_never_overlap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
