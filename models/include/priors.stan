// Priors arrive as data, one row for each element of a parameter:
//   1     the kind of distribution, numbered as below; 0 is flat
//   2-4   its arguments
//   5, 6  the element's lower and upper bounds
//   7     1 if the prior is on the square of the element, such as a variance
//   8     the log of the probability inside the bounds, so that a truncated prior integrates to one
real priors_lpdf(vector x, matrix prior) {
  real lp = 0;
  int first = 1;
  for (last in 1:rows(prior)) {
    // Neighbours with one kind of prior are evaluated together.
    int next = last + (last < rows(prior));
    if (next == last || prior[next, 1] != prior[last, 1] || prior[next, 7] != prior[last, 7]) {
      real kind = prior[last, 1];
      vector[last - first + 1] a = prior[first:last, 2];
      vector[last - first + 1] b = prior[first:last, 3];
      vector[last - first + 1] v = x[first:last];
      if (prior[last, 7] == 1) {
        lp += sum(log(2 * v));
        v = square(v);
      }
      if (kind == 1) lp += normal_lpdf(v | a, b);
      else if (kind == 2) lp += student_t_lpdf(v | a, b, prior[first:last, 4]);
      else if (kind == 3) lp += cauchy_lpdf(v | a, b);
      else if (kind == 4) lp += exponential_lpdf(v | a);
      else if (kind == 5) lp += gamma_lpdf(v | a, b);
      else if (kind == 6) lp += inv_gamma_lpdf(v | a, b);
      else if (kind == 7) lp += lognormal_lpdf(v | a, b);
      else if (kind == 8) lp += beta_lpdf(v | a, b);
      else if (kind == 9) lp += uniform_lpdf(v | a, b);
      else if (kind == 10) lp += logistic_lpdf(v | a, b);
      else if (kind == 11) lp += double_exponential_lpdf(v | a, b);
      else if (kind == 12) lp += dot_product(a, log(v));
      lp -= sum(prior[first:last, 8]);
      first = last + 1;
    }
  }
  return lp;
}

vector lower_bounds(matrix prior) {
  return prior[:, 5];
}

vector upper_bounds(matrix prior) {
  return prior[:, 6];
}
