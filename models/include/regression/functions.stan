#include priors.stan

// The last element of a monotonic term is its whole effect. Each earlier one is the share of the
// remaining rise that comes at its level, and becomes that level's effect.
vector monotonic(vector theta, array[,] int steps) {
  vector[rows(theta)] result = theta;
  for (m in 1:size(steps)) {
    real remaining = 1;
    for (k in steps[m, 1]:(steps[m, 2] - 1)) {
      remaining *= 1 - theta[k];
      result[k] = theta[steps[m, 2]] * (1 - remaining);
    }
  }
  return result;
}

// The Cholesky factor of a covariance, from standard deviations and partial correlations mapped to
// (0, 1). Beta priors on the latter give the LKJ prior (Lewandowski, Kurowicka and Joe 2009).
matrix covariance_factor(vector scale, vector partial_cor, array[,] int pair) {
  int Q = rows(scale);
  matrix[Q, Q] below = rep_matrix(0, Q, Q);
  vector[Q] unexplained = rep_vector(1, Q);
  for (r in 1:rows(partial_cor)) {
    below[pair[r, 1], pair[r, 2]] = (2 * partial_cor[r] - 1) * sqrt(unexplained[pair[r, 1]]);
    unexplained[pair[r, 1]] *= 4 * partial_cor[r] * (1 - partial_cor[r]);
  }
  return diag_pre_multiply(scale, below + diag_matrix(sqrt(unexplained)));
}

// Each group's effects are L * z, and so have covariance L * L'. They are listed by term, then by
// varying coefficient, then by group.
vector group_effects(vector z, matrix L, array[] int levels, array[] int width) {
  vector[rows(z)] effect;
  int q = 1;
  int u = 1;
  for (g in 1:size(levels)) {
    int J = levels[g];
    int W = width[g];
    effect[u:(u + J * W - 1)] = to_vector(to_matrix(segment(z, u, J * W), J, W)
                                          * block(L, q, q, W, W)');
    q += W;
    u += J * W;
  }
  return effect;
}

vector standard_deviations(matrix L) {
  return sqrt(rows_dot_self(L));
}

vector correlations(matrix L, array[,] int pair) {
  vector[size(pair)] result;
  for (r in 1:size(pair)) {
    result[r] = dot_product(L[pair[r, 1]], L[pair[r, 2]])
                / sqrt(dot_self(L[pair[r, 1]]) * dot_self(L[pair[r, 2]]));
  }
  return result;
}

// What one column of Z adds to each row.
vector group_term(matrix Z, array[,] int member, vector effect, int s) {
  if (min(Z[:, s]) == 1 && max(Z[:, s]) == 1) return effect[member[:, s]];
  else return Z[:, s] .* effect[member[:, s]];
}

// What all the group effects add to each row.
vector group_terms(matrix Z, array[,] int member, vector effect) {
  vector[rows(Z)] total = group_term(Z, member, effect, 1);
  for (s in 2:cols(Z)) total += group_term(Z, member, effect, s);
  return total;
}

// X * beta for several linear predictors: a column for each.
matrix fixed_terms_by_predictor(matrix X, vector beta, array[,] int span) {
  matrix[rows(X), size(span)] total;
  int b = 1;
  for (d in 1:size(span)) {
    int count = span[d, 2] - span[d, 1] + 1;
    if (count > 0) total[:, d] = X[:, span[d, 1]:span[d, 2]] * segment(beta, b, count);
    else total[:, d] = rep_vector(0, rows(X));
    b += count;
  }
  return total;
}

// group_terms for D linear predictors: a column for each.
matrix group_terms_by_predictor(matrix Z, array[,] int member, vector effect, array[] int owner,
                                int D) {
  matrix[rows(Z), D] total;
  for (d in 1:D) {
    vector[rows(Z)] column = rep_vector(0, rows(Z));
    for (s in 1:cols(Z)) if (owner[s] == d) column += group_term(Z, member, effect, s);
    total[:, d] = column;
  }
  return total;
}

// log choose(y + shape - 1, y), the negative binomial's coefficient.
vector negative_binomial_coefficient(vector y, real shape) {
  return -log(y + shape) - lbeta(shape, y + 1);
}

// One where y is k, and zero elsewhere.
vector is_equal(array[] int y, int k) {
  return 1 - fmin(abs(to_vector(y) - k), 1);
}

// priors_lpdf, with the spreads of the `tied` elements multiplied by `unit`.
real priors_in_units_lpdf(vector x, matrix prior, vector tied, real unit) {
  vector[rows(x)] scale = 1 - tied + tied * unit;
  vector[rows(x)] centre = tied .* prior[:, 2];
  return priors_lpdf(centre + (x - centre) ./ scale | prior) - sum(log(scale));
}

// log_mix(inv_logit(logit_zero), log(y == 0), counted) for every row, where `counted` is the log
// probability of y when it is not a structural zero.
vector with_extra_zeros(vector y, vector counted, vector logit_zero) {
  vector[rows(y)] positive = fmin(y, 1);
  vector[rows(y)] mixed = inv_logit(-logit_zero) .* exp((1 - positive) .* counted)
                          + (1 - positive) .* inv_logit(logit_zero);
  return log(mixed) + positive .* counted;
}
