vector[P] loading = theta;  // on the columns of the basis
vector[P] beta;
matrix[Q, Q] factor;  // of the covariance of the varying coefficients
vector[U] effect;
if (G > 0 && P > 0) loading = widened_lp(theta, pivot, widening, spread, usual_spread);
if (P > 0) beta = basis * loading;
if (G > 0) {
  vector[U] net_pull = pull;
  if (P > 0) net_pull -= coupling * beta;
  factor = recentre * covariance_factor(spread, partial, pair);
  effect = group_effects_lp(standard_effect, factor, levels, width, information, net_pull);
}
