// The priors of x. Where `tied` is 1, the prior's scale is a multiple of `unit`, so that a row
// which says normal(m, k) gives normal_lpdf(x | m, k * unit).
real scaled_priors_lpdf(vector x, matrix prior, vector tied, vector unit) {
  vector[rows(x)] scale = 1 - tied + tied .* unit;
  vector[rows(x)] location = tied .* prior[:, 2];
  return priors_lpdf(location + (x - location) ./ scale | prior) - sum(log(scale));
}
