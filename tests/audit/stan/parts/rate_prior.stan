real rate_prior_lpdf(real x, real b) {
  return 2 * log(b) + log(x) - b * x;
}
