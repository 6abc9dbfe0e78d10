#include "support/cases.h"

static const graft_case swiglu[] = {
    {28, "alpha=2.0", "f32[2] 0 1; f32[2] 5 2", "f32[2] 0 1.761594"},
};

static const graft_case geglu[] = {
    {29, "", "f64[2] -1 1; f64[2] 1 2", "f64[2] -0.158655 1.682689"},
};

int main(void) { return GRAFT_RUN_CASES("SwiGLU", swiglu) | GRAFT_RUN_CASES("GeGLU", geglu); }
