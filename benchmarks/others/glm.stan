// Regression on whitened predictors, with Stan's fused GLM densities where it has them.
data {
  int family;  // logistic, probit, Poisson, negative binomial, linear
  int N, P, intercept;
  matrix[N, P] X;
  array[family < 5 ? N : 0] int y;
  vector[N] y_real;
  vector[N] offsets;
  real location, intercept_sd, slope_sd;
}
transformed data {
  int shifted = dot_self(offsets) > 0;
}
parameters {
  vector[intercept] a;
  vector[P] b;
  vector<lower=0>[family > 3] aux;
}
model {
  a ~ normal(location, intercept_sd);
  b ~ normal(0, slope_sd);
  if (family == 1) y ~ bernoulli_logit_glm(X, sum(a), b);
  else if (family == 2) y ~ bernoulli(Phi(a[1] + X * b));
  else if (family == 3 && shifted) y ~ poisson_log_glm(X, a[1] + offsets, b);
  else if (family == 3) y ~ poisson_log_glm(X, a[1], b);
  else if (family == 4) {
    aux ~ inv_gamma(0.4, 0.3);
    y ~ neg_binomial_2_log_glm(X, a[1], b, aux[1]);
  } else {
    aux ~ exponential(1 / slope_sd);
    y_real ~ normal_id_glm(X, a[1], b, aux[1]);
  }
}
