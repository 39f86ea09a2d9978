data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  simplex[3] weights;
}
model {
  for (n in 1 : N) {
    vector[3] lps = log(weights);
    for (j in 1 : 3) {
      lps[j] += normal_lpdf(y[n] | j - 1, 1);
    }
    target += log_sum_exp(lps);
  }
}
