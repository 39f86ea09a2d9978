# Answers each line of JSON on standard input with another. The arguments name packages to load.
for (name in commandArgs(TRUE)) suppressMessages(library(name, character.only = TRUE))

now <- function() as.numeric(Sys.time())
columns <- function(job, prefix) paste0(prefix, seq_len(job$width))
write_draws <- function(draws, job) {
  write.table(draws, job$out, sep = ",", row.names = FALSE, col.names = FALSE)
}

# With QR, the autoscaled normal prior is the g-prior. Bridge sampling needs the diagnostic file.
fit_rstanarm <- function(job, data, bridged) {
  grouped <- length(job$group_sd)
  terms <- c(if (job$paired) "0", columns(job, "x"), if (job$offset) "offset(o)",
             c("(1 | g)", "(1 + s | g)")[grouped])
  response <- if (any(data$n > 1)) "cbind(y, n - y)" else "y"
  call <- list(formula = as.formula(paste(response, "~", paste(terms, collapse = "+"))),
               data = data, chains = 4, warmup = 1000, iter = 1000 + job$draws,
               cores = job$cores, seed = job$seed, refresh = 0)
  if (bridged) call$diagnostic_file <- tempfile(fileext = ".csv")
  if (job$family == "probit") call$init_r <- 0.1  # wider starts underflow
  if (job$family == "ordinal") {
    call$data$y <- factor(data$y, ordered = TRUE)
    # loo() refuses weights.
    if (bridged) call$data <- call$data[rep(seq_len(job$rows), data$f), ]
    else if (any(data$f > 1)) call$weights <- data$f
    # Its R2 prior shrinks far more than the g-prior does, so a flat one is nearer.
    return(do.call("stan_polr", c(call, list(prior = NULL))))
  }
  linear <- job$family == "linear"
  call$family <- switch(job$family, logistic = binomial(), probit = binomial("probit"),
                        poisson = poisson(), linear = gaussian(), neg_binomial_2())
  call$QR <- job$qr
  call$prior <- normal(0, if (linear) 1 else job$slope_sd, autoscale = !job$paired)
  call$prior_intercept <- normal(job$location, job$intercept_sd)
  if (grouped && !linear) call$prior_covariance <- decov(scale = job$group_sd[1])
  do.call(if (grouped) "stan_glmer" else "stan_glm", call)
}

run_rstanarm <- function(job, data) {
  began <- now()
  fit <- fit_rstanarm(job, data, job$scored)
  times <- list(seconds = now() - began)
  if (job$scored) {
    loo(fit, cores = job$cores)
    bridge_sampler(fit, silent = TRUE)
    times$total <- now() - began
  }
  draws <- as.matrix(fit)
  draws <- draws[, !grepl("^b\\[|^Sigma.*s,\\(", colnames(draws))]
  variances <- startsWith(colnames(draws), "Sigma")
  draws[, variances] <- sqrt(draws[, variances])
  write_draws(draws, job)
  times
}

run_bridge <- function(job, data) {
  fit <- fit_rstanarm(job, data, TRUE)
  sapply(job$methods, simplify = FALSE, function(method) {
    began <- now()
    c(bridge_sampler(fit, method = method, silent = TRUE)$logml, now() - began)
  })
}

# Random walks are thinned and given the optimal step, so that start-up does not hide their speed.
mcmcpack_chain <- function(job, data, seed) {
  precision <- c(job$intercept_sd, rep(job$slope_sd, job$width))^-2
  call <- list(reformulate(columns(job, "w"), "y"), data = data, burnin = 200, mcmc = job$draws,
               b0 = c(job$location, rep(0, job$width)), B0 = diag(precision), seed = seed)
  thin <- if (job$rows > 2000) 3 else 10
  walk <- list(thin = thin, mcmc = thin * job$draws, tune = 2.38 / sqrt(job$width + 1))
  run <- function(name, more = list()) as.matrix(do.call(name, modifyList(call, more)))
  switch(job$family,
    logistic = run("MCMClogit", walk),
    poisson = run("MCMCpoisson", walk),
    probit = run("MCMCprobit"),
    negative_binomial = {
      draws <- do.call("MCMCnegbin", call)
      cbind(as.matrix(draws), c(attr(draws, "rho.store")))
    },
    linear = {
      draws <- run("MCMCregress", list(c0 = 1, d0 = job$slope_sd^2))
      cbind(draws[, -ncol(draws)], sqrt(draws[, ncol(draws)]))
    },
    multinomial = {
      sets <- job$levels - 1
      prior <- diag(precision) %x% solve((diag(sets) + 1) / 2)
      draws <- run("MCMCmnl", list(baseline = "1", b0 = 0, B0 = prior))
      draws[, order(sub(".*\\.", "", colnames(draws)))]
    })
}

run_mcmcpack <- function(job, data) {
  began <- now()
  chains <- parallel::mclapply(4 * job$seed + 1:4, function(seed) mcmcpack_chain(job, data, seed),
                               mc.cores = job$cores)
  times <- list(seconds = now() - began)
  write_draws(do.call(rbind, chains), job)
  times
}

# A mixed model's data and family. A text outcome becomes a factor, ordered if it is ordinal.
mixed_call <- function(job, data) {
  formula <- as.formula(job$formula)
  name <- all.vars(formula)[1]
  if (is.character(data[[name]])) data[[name]] <- factor(data[[name]], ordered = job$family == "ordinal")
  family <- switch(job$family, logistic = binomial(), probit = binomial("probit"), poisson = poisson())
  c(list(formula = formula, data = data), if (!is.null(family)) list(family = family))
}

# lme4 has no ordinal model, so that one is the ordinal package's.
run_lme4 <- function(job, data) {
  fitter <- switch(job$family, linear = lmer, negative_binomial = glmer.nb, ordinal = ordinal::clmm, glmer)
  call <- c(mixed_call(job, data), if (job$family == "linear") list(REML = FALSE))
  began <- now()
  suppressMessages(do.call(fitter, call))
  list(seconds = now() - began)
}

run_stan_glmer <- function(job, data) {
  if (job$family == "ordinal") stop("rstanarm has no ordinal mixed model")
  call <- c(mixed_call(job, data), list(cores = 2, refresh = 0, seed = job$seed))
  if (job$family == "negative_binomial") call$family <- neg_binomial_2()
  began <- now()
  fit <- do.call("stan_glmer", call)
  seconds <- now() - began
  write_draws(as.matrix(fit), job)
  list(seconds = seconds)
}

run_table <- function(job, data) {
  began <- now()
  for (call in seq_len(job$calls)) found <- contingencyTableBF(job$table, "jointMulti")
  list(seconds = (now() - began) / job$calls, log_bf = found@bayesFactor$bf)
}

reply <- function(value) {
  cat("\n@@", jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA), "\n")
  flush(stdout())
}

reply(list(ready = TRUE))
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- jsonlite::fromJSON(line)
  data <- if (!is.null(job$data)) read.csv(job$data)
  set.seed(job$seed)
  reply(tryCatch(suppressWarnings(get(paste0("run_", job$task))(job, data)),
                 error = function(error) list(error = conditionMessage(error))))
}
