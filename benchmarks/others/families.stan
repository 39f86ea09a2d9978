// The further families as a Stan user would write them, on whitened predictors.
data {
  // 1, 2 zero-inflated; 3, 4 hurdle (Poisson, then negative binomial); 5 beta-binomial;
  // 6 cumulative probit; 7 adjacent; 8 sequential; 9 conditional logistic, with one case a set
  int family;
  int N;
  int P;
  int Q;  // columns for the zeros
  int K;  // categories, or members of a set
  matrix[N, P] X;
  matrix[N, Q] Z;
  array[N] int y;
  array[N] int trials;
  vector[P + Q] prior_sd;
  int N0;
  array[N0] int zeros;
  array[N - N0] int others;
}
transformed data {
  int dispersed = family == 2 || family == 4 || family == 5;
}
parameters {
  vector[P + Q] b;
  vector<lower=0>[dispersed] phi;
  ordered[family == 6 ? K - 1 : 0] sorted;
  vector[family == 7 || family == 8 ? K - 1 : 0] free;
}
model {
  vector[N] eta = X * b[1:P];
  b ~ normal(0, prior_sd);
  if (family <= 4) {
    vector[N] z = Z * b[(P + 1):];
    vector[N] log_p0 = dispersed ? -phi[1] * log1p_exp(eta - log(phi[1])) : -exp(eta);
    phi ~ inv_gamma(0.4, 0.3);
    if (dispersed) y[others] ~ neg_binomial_2_log(eta[others], phi[1]);
    else y[others] ~ poisson_log(eta[others]);
    target += -sum(log1p_exp(z));
    if (family <= 2) target += sum(log_sum_exp(z[zeros], log_p0[zeros]));
    else target += sum(z[zeros]) - sum(log1m_exp(log_p0[others]));
  } else if (family == 5) {
    vector[N] p = inv_logit(eta);
    phi ~ lognormal(2, 2.5);
    y ~ beta_binomial(trials, p * phi[1], (1 - p) * phi[1]);
  } else if (family == 6) {
    sorted ~ std_normal();
    y ~ ordered_probit(eta, sorted);
  } else if (family == 7) {
    vector[K] levels = append_row(0, -cumulative_sum(free));
    free ~ logistic(0, 1);
    y ~ categorical_logit_glm(X, levels, b * linspaced_row_vector(K, 0, K - 1));
  } else if (family == 8) {
    free ~ logistic(0, 1);
    for (n in 1:N) {
      for (k in 1:min(y[n], K - 1)) {
        target += log_inv_logit((y[n] == k ? 1 : -1) * (free[k] - eta[n]));
      }
    }
  } else {
    matrix[K, N %/% K] sets = to_matrix(eta, K, N %/% K);
    target += dot_product(to_vector(y), eta) - sum(log(rep_row_vector(1, K) * exp(sets)));
  }
}
