"""Written by tools/fit_maths.py. Each polynomial starts from its highest power."""

# tanh(x) / x, in powers of x * x. Its weighted error is 4.5e-09.
TANH_LIMIT = 0.625
TANH = (
    -0.005692296,
    0.020628167,
    -0.053736515,
    0.13331406,
    -0.3333328,
    1.0,
)

# erf(x) / x, in powers of x * x. Its weighted error is 5.4e-08.
ERF_LIMIT = 0.875
ERF = (
    -0.0005178164,
    0.0048368378,
    -0.026661295,
    0.11278919,
    -0.37612215,
    1.1283791,
)

# ln(1 - erf(x)), in powers of x. Its weighted error is 1.8e-09.
LOG_ERFC_LIMIT = 4.0
LOG_ERFC = (
    0.00019990283,
    -0.003082007,
    0.022381064,
    -0.10425025,
    -0.6368206,
    -1.1278894,
    -0.00014421224,
)

# expm1(x) / x, in powers of x. Its weighted error is 2.0e-09.
EXPM1_LIMIT = 0.4375
EXPM1 = (
    0.0001983232,
    0.0013959219,
    0.008333491,
    0.041666206,
    0.16666666,
    0.5,
    1.0,
)

# sin(x) / x, in powers of x * x. Its weighted error is 1.6e-08.
SIN_LIMIT = 1.7508
SIN = (
    2.5642198e-06,
    -0.00019788697,
    0.008332743,
    -0.16666645,
    1.0,
)

# cos(x), in powers of x * x. Its weighted error is 1.5e-09.
COS_LIMIT = 1.7508
COS = (
    -2.5880595e-07,
    2.4752673e-05,
    -0.0013888293,
    0.04166664,
    -0.5,
    1.0,
)

# (atanh(x) - x) / x**3, in powers of x * x. Its weighted error is 2.5e-11.
ATANH_LIMIT = 0.172
ATANH = (
    0.1213861,
    0.14249414,
    0.20000486,
    0.3333333,
)

# ln(cdf(-x) / cdf(x)) / x for the normal distribution, in powers of x * x. Its weighted error is 6.9e-08.
GELU_LIMIT = 6.0
GELU = (
    -3.606601e-09,
    2.6680593e-07,
    -7.939126e-06,
    0.000110509245,
    6.60497e-05,
    -0.07266799,
    -1.5957689,
)
