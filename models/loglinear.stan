// Log-linear models for a table of any dimension: each cell's count is Poisson, and its log mean
// is a sum of main effects and interactions in sum-to-zero coding.
// It is the Poisson program, with one row for each cell that is not a structural zero.
#include poisson.stan
