// Priors arrive as data, one row for each element of a parameter:
//   1     the kind of distribution, numbered as in kernel_lpdf
//   2-4   its arguments
//   5, 6  the element's lower and upper bounds
//   7     1 if the prior is on the square of the element, such as a variance
//   8     the log of the probability inside the bounds, so that a truncated prior integrates to one

// Elements that share one kind. Kind 0 is flat.
real kernel_lpdf(vector x, matrix prior) {
  real kind = prior[1, 1];
  vector[rows(x)] a = prior[:, 2];
  vector[rows(x)] b = prior[:, 3];
  real lp = 0;
  if (kind == 1) lp = normal_lpdf(x | a, b);
  else if (kind == 2) lp = student_t_lpdf(x | a, b, prior[:, 4]);
  else if (kind == 3) lp = cauchy_lpdf(x | a, b);
  else if (kind == 4) lp = exponential_lpdf(x | a);
  else if (kind == 5) lp = gamma_lpdf(x | a, b);
  else if (kind == 6) lp = inv_gamma_lpdf(x | a, b);
  else if (kind == 7) lp = lognormal_lpdf(x | a, b);
  else if (kind == 8) lp = beta_lpdf(x | a, b);
  else if (kind == 9) lp = uniform_lpdf(x | a, b);
  else if (kind == 10) lp = logistic_lpdf(x | a, b);
  else if (kind == 11) lp = double_exponential_lpdf(x | a, b);
  else if (kind == 12) lp = dot_product(a, log(x));
  return lp;
}

real priors_lpdf(vector x, matrix prior) {
  real lp = 0;
  if (rows(x) > 0) {
    lp = -sum(prior[:, 8]);
    if (min(prior[:, 1]) == max(prior[:, 1]) && max(prior[:, 7]) == 0) {
      lp += kernel_lpdf(x | prior);
    } else {
      for (i in 1:rows(x)) {
        if (prior[i, 7] == 1) lp += kernel_lpdf(square(x[i:i]) | prior[i:i]) + log(2 * x[i]);
        else lp += kernel_lpdf(x[i:i] | prior[i:i]);
      }
    }
  }
  return lp;
}
