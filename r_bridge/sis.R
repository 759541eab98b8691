# Naming the generator makes a seed mean the same whatever the session had chosen.
seed_default_generator <- function(seed) {
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
}

sis_tune_fit <- function(x, y, family, penalty, tune, n_folds, seed) {
  seed_default_generator(seed)
  fit <- SIS::tune.fit(
    x, y,
    family = family, penalty = penalty, tune = tune, nfolds = n_folds, parallel = FALSE
  )
  list(
    selected = fit$ix, estimates = c(fit$a0, fit$beta),
    lambda = fit$lambda, lambdas = fit$fit$lambda
  )
}

sis_screen <- function(x, y, family, penalty, tune, n_folds, seed, iterate, size = NULL) {
  seed_default_generator(seed)
  fit <- SIS::SIS(
    x, y,
    family = family, penalty = penalty, tune = tune, nfolds = n_folds, nsis = size,
    iter = iterate, seed = seed, parallel = FALSE
  )
  list(
    first_round = fit$sis.ix0, selected = fit$ix, estimates = fit$coef.est,
    lambda = fit$lambda, lambdas = fit$fit$lambda
  )
}
