if (G > 0) {
  target += priors_lpdf(append_row(spread, partial) | append_row(spread_prior, partial_prior));
  target += group_density;
}
