// Ordinal regression with frequency weights, or else multinomial regression.
data {
  int N, P, levels, intercept;  // ordinal models have cutpoints and no intercept
  matrix[N, P] X;
  array[N] int y;
  vector[N] f;
  real intercept_sd, slope_sd;
}
parameters {
  vector[intercept * (levels - 1)] a;
  matrix[P, intercept ? levels - 1 : 1] b;
  ordered[intercept ? 0 : levels - 1] aux;
}
model {
  a ~ normal(0, intercept_sd);
  to_vector(b) ~ normal(0, slope_sd);
  aux ~ logistic(0, 1);
  if (intercept) {
    y ~ categorical_logit_glm(X, append_row(0, a), append_col(rep_vector(0, P), b));
  } else if (max(f) == 1) {
    y ~ ordered_logistic_glm(X, b[:, 1], aux);
  } else {
    vector[N] eta = X * b[:, 1];
    for (i in 1:N) target += f[i] * ordered_logistic_lupmf(y[i] | eta[i], aux);
  }
}
