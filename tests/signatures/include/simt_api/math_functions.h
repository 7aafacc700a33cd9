// The signatures of cannmirror/asc-devkit, include/simt_api/math_functions.h, that take and give scalars by value.
// It has no guard, because each kernel of a batch must include it, in its own namespace.
#pragma clang system_header

float acosf(float), acoshf(float), asinf(float), asinhf(float), atanf(float), atanhf(float), cbrtf(float), ceilf(float),
    cosf(float), coshf(float), cospif(float), cyl_bessel_i0f(float), cyl_bessel_i1f(float), erfcf(float),
    erfcinvf(float), erfcxf(float), erff(float), erfinvf(float), exp10f(float), exp2f(float), expf(float),
    expm1f(float), fabsf(float), floorf(float), j0f(float), j1f(float), lgammaf(float), log10f(float), log1pf(float),
    log2f(float), logbf(float), logf(float), nearbyintf(float), normcdff(float), normcdfinvf(float), rcbrtf(float),
    rintf(float), roundf(float), rsqrtf(float), sinf(float), sinhf(float), sinpif(float), sqrtf(float), tanf(float),
    tanhf(float), tanpif(float), tgammaf(float), truncf(float), y0f(float), y1f(float);
float fmaf(float, float, float), norm3df(float, float, float), rnorm3df(float, float, float);
float atan2f(float, float), copysignf(float, float), fdimf(float, float), fdividef(float, float), fmaxf(float, float),
    fminf(float, float), fmodf(float, float), hypotf(float, float), nextafterf(float, float), powf(float, float),
    remainderf(float, float), rhypotf(float, float);
float scalbnf(float, int32_t);
float scalblnf(float, int64_t);
float ldexpf(float, int);
float norm4df(float, float, float, float), rnorm4df(float, float, float, float);
int ilogbf(float), signbit(float);
float jnf(int, float), ynf(int, float);
