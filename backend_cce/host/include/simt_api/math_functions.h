// The vendor's maths library for SIMT functions. The namespace keeps its symbols apart from the C library's.
#pragma once

#include <cstdint>

namespace model::simt::library {

float exp2f(float), exp10f(float), expm1f(float), log2f(float), log10f(float), log1pf(float), logbf(float),
    cbrtf(float), rcbrtf(float), sinf(float), cosf(float), tanf(float), sinpif(float), cospif(float), tanpif(float),
    asinf(float), acosf(float), atanf(float), sinhf(float), coshf(float), tanhf(float), asinhf(float), acoshf(float),
    atanhf(float), erff(float), erfcf(float), erfinvf(float), erfcinvf(float), erfcxf(float), normcdff(float),
    normcdfinvf(float), tgammaf(float), lgammaf(float), j0f(float), j1f(float), y0f(float), y1f(float),
    cyl_bessel_i0f(float), cyl_bessel_i1f(float);
float powf(float, float), hypotf(float, float), rhypotf(float, float), atan2f(float, float), fmodf(float, float),
    remainderf(float, float), fdimf(float, float), copysignf(float, float), nextafterf(float, float);
float norm3df(float, float, float), rnorm3df(float, float, float);
float norm4df(float, float, float, float), rnorm4df(float, float, float, float);
float jnf(int order, float), ynf(int order, float);
float ldexpf(float, int), scalbnf(float, int32_t), scalblnf(float, int64_t);
int ilogbf(float), signbit(float);

}  // namespace model::simt::library

using namespace model::simt::library;
