#include "support/cases.h"

static const graft_case einsum[] = {
    {12, "equation=ii", "f16[2,2] 1 2 3 4", "f16[] 5"},
    {12, "equation=\"i,i\"", "i8[2] 100 1; i8[2] 2 1", "i8[] -55"},
    {12, "equation=\"i,i\"", "f32[2] *; f32[3] *", "error: broadcast"},
    {12, "equation=\"i,j\"", "f32[2] *", "error: a term for each"},
    {12, "equation=\"i->j\"", "f32[2] *", "error: no operand has"},
    {12, "equation=ij", "f32[2] *", "error: operand 0 has rank 1"},
};

static const graft_case det[] = {
    {11, "", "f64[2,2,2] 0 1 2 3 1 2 2 4", "f64[2] -2 0"},
    {11, "", "f32[0,0]", "f32[] 1"},
    {11, "", "f32[2,3] *", "error: square"},
};

int main(void) { return GRAFT_RUN_CASES("Einsum", einsum) | GRAFT_RUN_CASES("Det", det); }
