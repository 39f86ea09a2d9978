vector[Q] sd;
vector[R] cor;
for (q in 1:Q) sd[q] = sqrt(dot_self(factor[q]));
for (r in 1:R) {
  cor[r] = dot_product(factor[pair[r, 1]], factor[pair[r, 2]]) / prod(sd[pair[r]]);
}
vector[pointwise * N] log_lik;
vector[simulate * N] y_rep;
