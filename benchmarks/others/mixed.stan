// Varying intercepts, and perhaps a correlated slope, in the non-centred form.
data {
  int family;  // 1 binomial, 3 Poisson, 5 linear
  int N, P, Q;
  matrix[N, P] X;
  array[family < 5 ? N : 0] int y;
  vector[N] y_real;
  array[N] int n, g;
  vector[Q > 1 ? N : 0] s;
  real location, intercept_sd, slope_sd;
  vector[Q] group_sd;
}
parameters {
  vector[1] a;
  vector[P] b;
  vector<lower=0>[family == 5] aux;
  vector<lower=0>[Q] tau;
  cholesky_factor_corr[Q] L;
  matrix[max(g), Q] z;
}
model {
  matrix[max(g), Q] u = z * diag_pre_multiply(tau, L)';
  vector[N] level = a[1] + u[g, 1];
  if (Q > 1) level += u[g, 2] .* s;
  a ~ normal(location, intercept_sd);
  b ~ normal(0, slope_sd);
  aux ~ exponential(1 / slope_sd);
  tau ~ normal(0, group_sd);
  to_vector(z) ~ std_normal();
  if (Q > 1) L ~ lkj_corr_cholesky(1);
  if (family == 1) y ~ binomial_logit(n, level + X * b);
  else if (family == 3) y ~ poisson_log_glm(X, level, b);
  else y_real ~ normal_id_glm(X, level, b, aux[1]);
}
