/* Every IR operator of release 0.1.0 still takes the nodes that a plugin could make of it. */
#include "api/tools.h"
#include "ir/edit.h"
#include "ir/promised.h"
#include "support/unit.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check_port(const graft_op *op, const graft_port *ports, int index, const char *text) {
    uint64_t was = strtoull(text, NULL, 16);
    uint64_t mask = index < graft_port_count(ports) ? ports[index].mask : 0;
    if ((was & ~mask & ~GRAFT_SAME_TYPE) || (mask & ~was & GRAFT_SAME_TYPE))
        fail_msg("port %d of %s takes less than it did", index, op->name);
}

static void check_field(const graft_op *op, char *text) {
    const char *name = strsep(&text, ":");
    const graft_field *field = graft_find_field(op, name);
    long kind = strtol(text, &text, 10);
    double fallback = strtod(text + 1, NULL);
    if (!field || field->kind != kind ||
        (isnan(fallback) ? !isnan(field->fallback) : field->fallback != fallback))
        fail_msg("the attribute %s of %s is not as it was", name, op->name);
}

static void check_new_ports(const graft_op *op, const graft_port *ports, int first) {
    for (int i = first; i < graft_port_count(ports); i++)
        if (!(ports[i].mask & GRAFT_MAY_OMIT))
            fail_msg("the new port %s of %s cannot be omitted", ports[i].name, op->name);
}

static void check_signature(const graft_op *op, char *words) {
    int n_in = 0, n_out = 0;
    for (char *word; (word = strsep(&words, " "));) {
        if (strncmp(word, "in=", 3) == 0)
            check_port(op, op->inputs, n_in++, word + 3);
        else if (strncmp(word, "out=", 4) == 0)
            check_port(op, op->outputs, n_out++, word + 4);
        else
            check_field(op, word);
    }
    check_new_ports(op, op->inputs, n_in);
    check_new_ports(op, op->outputs, n_out);
}

static void names_ports_and_attributes_stay(void **state) {
    (void)state;
    graft_env *env;
    assert_int_equal(graft_env_create(&env, NULL), GRAFT_OK);
    FILE *file = fopen(GRAFT_TEST_DATA "/release-0.1.0/ir_operators.txt", "r");
    assert_non_null(file);
    int count = 0;
    for (char line[2048]; fgets(line, sizeof line, file);) {
        if (*line == '#') continue;
        char *rest = line, *words = strsep(&rest, "\n");
        const char *name = strsep(&words, " ");
        const graft_op *op = graft_find_op(graft_env_registry(env), name);
        if (!op || !graft_op_is_original(name)) fail_msg("%s needs a row in former_names", name);
        if (op && words) check_signature(op, words);
        count++;
    }
    assert_int_equal(count, 221);
    assert_false(graft_op_is_original("Ad") || graft_op_is_original("KeepRows"));
    fclose(file);
    graft_env_free(env);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_ports_and_attributes_stay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
