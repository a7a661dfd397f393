"""Prints the polynomials behind the normal tail, for src/markets/kernels/vector_math.h and the GPU kernel.

Mills' ratio R(d) = N(-d) / n(d), times d + 5, is smooth in t = (d - 5) / (d + 5), which maps d >= 0 to [-1, 1).
It needs mpmath.
"""

import mpmath

mpmath.mp.dps = 60


def scaled_ratio(t):
    d = 5 * (1 + t) / (1 - t)
    return (d + 5) * mpmath.ncdf(-d) / mpmath.npdf(d)


for terms, digits in ((24, 17), (11, 9)):
    coefficients, _ = mpmath.chebyfit(scaled_ratio, [-1, 1 - mpmath.mpf(10) ** -9], terms, error=True)
    print(", ".join(mpmath.nstr(each, digits) for each in coefficients))
