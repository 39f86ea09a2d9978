data {
  int<lower=0> N;
  vector[N] y;
}
transformed data {
  array[N %/% 2] vector[2] pairs;
  for (i in 1 : N %/% 2) {
    pairs[i] = y[(2 * i - 1) : (2 * i)];
  }
}
parameters {
  cholesky_factor_corr[2] L;
}
model {
  L ~ lkj_corr_cholesky(2);
  pairs ~ multi_normal_cholesky([1, 1]', L);
}
