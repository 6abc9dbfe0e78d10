#include "support/cases.h"

static const graft_case cases[] = {
    {1, "value={f32[2,1] 1 2}", "", "f32[2,1] 1 2"},
    {21, "value={i4[3] -8 7 -1}", "", "i4[3] -8 7 -1"},
    {25, "value={u2[5] 0 1 2 3 1}", "", "u2[5] 0 1 2 3 1"},
    {13, "value={str[2] a \"b c\"}", "", "str[2] a \"b c\""},
    {13, "value={f64[0,3]}", "", "f64[0,3]"},
    {13, "value_int=-3", "", "i64[] -3"},
    {13, "value_ints=[4,5]", "", "i64[2] 4 5"},
    {13, "value_ints=[]", "", "i64[0]"},
    {13, "value_float=0.5", "", "f32[] 0.5"},
    {13, "value_floats=[0.5,2]", "", "f32[2] 0.5 2"},
    {13, "value_string=word", "", "str[] word"},
    {13, "value_strings=[a,b]", "", "str[2] a b"},
    {13, "", "", "error: has no value attribute"},
    {13, "value_int=1 value_float=1.0", "", "error: more than one value"},
    {13, "value_int=1.5", "", "error: attribute 'value_int' is not an int"},
    {13, "value_int=1 value_int=2", "", "error: attribute 'value_int' is given twice"},
    {99, "value_int=1", "", "i64[] 1"},
    {99, "value_int=1 colour=red", "", "error: attribute 'colour' is unknown"},
};

int main(void) { return GRAFT_RUN_CASES("Constant", cases); }
