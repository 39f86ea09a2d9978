data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real Intercept;
  real<lower=0> sigma;
}
transformed parameters {
  real lprior = 0;
  lprior += normal_lpdf(Intercept | 0, 3);
  lprior += student_t_lpdf(sigma | 3, 0, 2.5)
            - 1 * student_t_lccdf(0 | 3, 0, 2.5);
}
model {
  if (N > 0) {
    vector[N] mu = rep_vector(0.0, N);
    mu += Intercept;
    target += normal_lpdf(y | mu, sigma);
  }
  target += lprior;
}
