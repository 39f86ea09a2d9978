#include priors.stan

// The Cholesky factor of a covariance, from standard deviations and partial correlations. Beta
// priors on the latter give the LKJ prior (Lewandowski, Kurowicka and Joe 2009).
matrix covariance_factor(vector spread, vector partial, array[,] int pair) {
  int Q = rows(spread);
  matrix[Q, Q] below = rep_matrix(0, Q, Q);
  vector[Q] unexplained = rep_vector(1, Q);
  for (r in 1:rows(partial)) {
    below[pair[r, 1], pair[r, 2]] = (2 * partial[r] - 1) * sqrt(unexplained[pair[r, 1]]);
    unexplained[pair[r, 1]] *= 4 * partial[r] * (1 - partial[r]);
  }
  return diag_pre_multiply(spread, below + diag_matrix(sqrt(unexplained)));
}

// One term's effects. Each is its approximate posterior mean, given the
// other parameters, plus `standard` times its approximate spread. That is the non-centred form for
// a group with no data and acts as the centred form for a group with plenty.
// One more element follows them: the log of their normal prior times the Jacobian.
vector term_effects(matrix standard, matrix factor, matrix information, matrix pull) {
  int J = rows(standard);
  int W = cols(standard);
  array[W, W] vector[J] root;  // each group's Cholesky factor of I + factor' information factor
  matrix[J, W] z = pull * factor;
  real log_jacobian = 0;
  for (a in 1:W) {
    for (b in 1:a) {
      vector[J] entry = information * to_vector(factor[:, a] * factor[:, b]');
      for (k in 1:(b - 1)) entry -= root[a, k] .* root[b, k];
      if (a == b) root[a, a] = sqrt(1 + entry);
      else root[a, b] = entry ./ root[b, b];
    }
    for (k in 1:(a - 1)) z[:, a] = z[:, a] - root[a, k] .* z[:, k];
    z[:, a] = z[:, a] ./ root[a, a];
    log_jacobian -= sum(log(root[a, a]));
  }
  z += standard;
  for (back in 1:W) {
    int a = W + 1 - back;
    for (k in (a + 1):W) z[:, a] = z[:, a] - root[k, a] .* z[:, k];
    z[:, a] = z[:, a] ./ root[a, a];
  }
  return append_row(to_vector(z * factor'), std_normal_lpdf(to_vector(z)) + log_jacobian);
}

// Every term's effects, followed likewise by their total log density.
vector group_effects(vector standard, matrix factor, array[] int levels, array[] int width,
                     vector information, vector pull) {
  vector[rows(standard)] effect;
  real log_density = 0;
  int q = 1;
  int u = 1;
  int h = 1;
  for (g in 1:size(levels)) {
    int J = levels[g];
    int W = width[g];
    vector[J * W + 1] term = term_effects(
      to_matrix(segment(standard, u, J * W), J, W), block(factor, q, q, W, W),
      to_matrix(segment(information, h, J * W * W), J, W * W),
      to_matrix(segment(pull, u, J * W), J, W));
    effect[u:(u + J * W - 1)] = head(term, J * W);
    log_density += term[J * W + 1];
    q += W;
    u += J * W;
    h += J * W * W;
  }
  return append_row(effect, log_density);
}

vector linear_predictor(vector offsets, matrix X, vector beta,
                        matrix Z, array[,] int member, vector effect) {
  vector[rows(offsets)] eta;
  if (rows(beta) == 0) eta = offsets;
  else if (min(offsets) == 0 && max(offsets) == 0) eta = X * beta;
  else eta = offsets + X * beta;
  for (q in 1:cols(Z)) {
    if (min(Z[:, q]) == 1 && max(Z[:, q]) == 1) eta += effect[member[:, q]];
    else eta += Z[:, q] .* effect[member[:, q]];
  }
  return eta;
}
