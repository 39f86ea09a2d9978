vector[P] loading = theta;  // on the columns of the basis
vector[P] beta;
matrix[Q, Q] factor;        // of the covariance of the varying coefficients
vector[U] effect;
real group_density = 0;     // the log prior of the effects, and the log Jacobians
if (G > 0 && P > 0) {
  // With few groups, a coefficient is only as well known as the groups are alike. Stretching it
  // with the spreads removes that funnel.
  vector[P] stretch = sqrt(1 + widening * (square(spread) - square(usual_spread)));
  loading = pivot + stretch .* (theta - pivot);
  group_density = sum(log(stretch));
}
if (P > 0) beta = basis * loading;
if (G > 0) {
  vector[U] net_pull = pull;
  if (P > 0) net_pull -= coupling * beta;
  factor = recentre * covariance_factor(spread, partial, pair);
  vector[U + 1] found = group_effects(standard_effect, factor, levels, width, information, net_pull);
  effect = head(found, U);
  group_density += found[U + 1];
}
