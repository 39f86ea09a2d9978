#include rows.stan

// The design matrix, with its intercept column.
int<lower=0> P;
matrix[N, P] X;

// The coefficients are beta = basis * theta, where the elements of theta have independent priors.
// Under stated priors the basis is the identity. The default basis centres and whitens X, so that
// standard normal priors on theta are a g-prior on beta.
int<lower=0> B;
matrix[B, B] basis;
matrix[B, 8] theta_prior;

// Monotonic terms such as mo(x), each with its first and last coefficient.
int<lower=0> M;
array[M, 2] int steps;

// Group terms such as (1 + x | g). A spline s(x) is one too: its effects weight its basis.
int<lower=0> G;
array[G] int levels;              // groups in each term
array[G] int width;               // varying coefficients in each term
int<lower=0> Q;                   // standard deviations: sum(width)
matrix[Q, 8] group_sd_prior;
matrix[Q, Q] recentre;            // from effects at the mean of the predictors to effects at zero
int<lower=0> R;                   // correlations
array[R, 2] int pair;
matrix[R, 8] partial_cor_prior;
int<lower=0> U;                   // effects: the sum of levels times width
int<lower=0> S;                   // effects that enter each row
array[N, S] int member;           // which effects those are
matrix[N, S] Z;                   // and what each multiplies

// Where a model has several linear predictors.
int<lower=1> D;
array[D, 2] int span;             // the first and last column of X in each
array[S] int owner;               // the predictor that each column of Z belongs to
