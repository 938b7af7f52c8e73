// Rows and Gaussians as fp16 vectors whose dot products bracket the joint log-densities.
//
// With z = (x - origin) * zooms, m the mean in the same frame, A the whitener and P = A^T A:
//
//   ROUND      joint = gain (z.m - |z|^2 / 2 + bias)                  spherical
//   QUADRATIC  joint = gain ([z, z_a z_b].[P m, -P_ab / 2] + bias)    diag, and narrow matrices
//   WHITENED   joint = offset - gain^2 |A z - A m|^2 / 2              a column for each row of A
//
// The error of each splits into a row's slack and a component's: docs/cuda-mixtures.md. So the first two
// forms come with a lower and an upper bias, and a sweep with either gives that bound. A row or a component
// outside the format's range becomes 0 with infinite slack, which widens no other's bracket.
#pragma once

enum Form { ROUND, QUADRATIC, WHITENED };

// Rows of the (2, pitch) facts about rows and the (4, padded) facts about components. For WHITENED, a row
// has 0 and its slack, and a component's LOWER and UPPER bracket its offset.
enum Fact { LOWER, UPPER, GAIN, SLACK };
