// The predictors of a regression.
int<lower=0> P;
matrix[N, P] X;
vector[N] offsets;

// The coefficients are basis * theta (but see `widening`), and the elements of theta have
// independent priors. Under stated priors the basis is the identity. The default basis centres and
// whitens X, which gives a g-prior.
matrix[P, P] basis;
matrix[P, 8] theta_prior;

// Group terms such as (1 + x | g). All these sizes are zero without them.
int<lower=0> G;              // terms
array[G] int levels;         // groups in each term
array[G] int width;          // varying coefficients in each term
int<lower=0> Q;              // sum(width)
int<lower=0> U;              // group effects: the sum of levels times width
matrix[N, Q] Z;              // what each varying coefficient multiplies
array[N, Q] int member;      // which effect that is, for this row
matrix[Q, 8] spread_prior;
matrix[Q, Q] recentre;       // from effects at the mean of Z to effects at zero
int<lower=0> R;              // correlations
array[R, 2] int pair;
matrix[R, 8] partial_prior;

// A quadratic guess at each group's likelihood. It changes the coordinates, never the posterior.
int<lower=0> H;              // the sum of levels times width squared
vector[H] information;
vector[U] pull;
matrix[U, P] coupling;
// Likewise, how the variance of each element of theta about `pivot` grows with the squared spreads.
matrix[P, Q] widening;
vector[Q] usual_spread;
vector[P] pivot;
