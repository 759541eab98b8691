make_family <- function(family, link) {
  list(gaussian = gaussian, binomial = binomial, poisson = poisson, gamma = Gamma)[[family]](link)
}

require_full_rank <- function(x, weights) {
  if (qr(x * sqrt(weights))$rank < ncol(x)) {
    stop("the columns of x are linearly dependent, so the model has no unique fit")
  }
}

fit_model <- function(x, y, family, weights, offset) {
  require_full_rank(x, weights)
  if (family$family == "gaussian") {
    return(lm(y ~ x - 1, weights = weights, offset = offset))
  }

  fit_from <- function(start) {
    glm(
      y ~ x - 1,
      family = family, weights = weights, offset = offset, start = start,
      control = glm.control(epsilon = 1e-10, maxit = 200)
    )
  }
  # From glm's own start, the first step can leave the range of the inverse and identity links.
  fit <- tryCatch(fit_from(NULL), error = function(condition) {
    fit_from(qr.coef(qr(x), family$linkfun(weighted.mean(y, weights)) - offset))
  })
  # glm stops on the deviance, which is flat at the optimum, and its covariance lags one step.
  # Restarting until the fit stands still makes both accurate.
  for (restart in 1:30) {
    before <- fit$linear.predictors
    fit <- fit_from(coef(fit))
    if (max(abs(fit$linear.predictors - before)) <= 1e-11 * max(abs(before))) break
  }
  fit
}

estimate_theta <- function(x, y, weights, shift) {
  require_full_rank(x, weights)
  fit <- MASS::glm.nb(
    y ~ x + offset(shift) - 1,
    weights = weights, control = glm.control(epsilon = 1e-12, maxit = 200)
  )
  list(theta = fit$theta, theta_std_error = fit$SE.theta)
}

glm_summary <- function(x, y, family, link, weights, offset, cov_type = NULL, clusters = NULL) {
  shape <- if (family == "negative_binomial") estimate_theta(x, y, weights, offset)
  family <- if (is.null(shape)) make_family(family, link) else MASS::negative.binomial(shape$theta)
  fit <- fit_model(x, y, family, weights, offset)
  details <- if (is.null(shape)) summary(fit) else summary.glm(fit, dispersion = 1)
  covariance <- if (is.null(cov_type)) {
    vcov(details)
  } else if (is.null(clusters)) {
    sandwich::vcovHC(fit, type = cov_type)
  } else {
    sandwich::vcovCL(fit, cluster = clusters, type = cov_type)
  }
  c(shape, list(
    coef = coef(fit),
    covariance = covariance,
    dispersion = if (inherits(fit, "glm")) details$dispersion else details$sigma^2,
    deviance = deviance(fit)
  ))
}

model_estimates <- function(model) {
  estimates <- if (isS4(model)) stats4::coef(model) else coef(model)
  covariance <- as.matrix(if (isS4(model)) stats4::vcov(model) else vcov(model))
  if (!is.numeric(estimates) || !is.null(dim(estimates)) || !length(estimates)) {
    stop("coef() of this model is not one vector of numbers; pass its estimates as arrays instead")
  }
  if (anyNA(estimates)) {
    aliased <- toString(names(estimates)[is.na(estimates)])
    stop("the model could not estimate ", aliased, "; refit it without those terms")
  }
  if (nrow(covariance) > length(estimates)) {
    if (inherits(model, "survreg")) estimates <- c(estimates, log(model$scale))
    if (inherits(model, "polr")) estimates <- c(estimates, model$zeta)
  }
  labels <- rownames(covariance)
  if (is.null(labels)) labels <- names(estimates)
  if (is.null(labels)) labels <- paste0("b", seq_along(estimates))
  if (!anyDuplicated(labels) && all(labels %in% names(estimates))) estimates <- estimates[labels]
  if (length(estimates) != nrow(covariance)) {
    stop("coef() and vcov() of this model cover different parameters; pass them as arrays instead")
  }
  list(names = labels, coef = estimates, covariance = covariance, n_obs = count_rows(model))
}

count_rows <- function(model) {
  if (inherits(model, "coxph")) {
    return(model$n)
  }
  if (inherits(model, "survreg")) {
    return(length(model$linear.predictors))
  }
  tryCatch(
    as.double(if (isS4(model)) stats4::nobs(model) else nobs(model))[1],
    error = function(condition) NA_real_
  )
}

fic_table <- function(x, y, family, link, weights, offset, protected, submodels, rows, row_offset) {
  family <- make_family(family, link)
  refit <- function(keep) fit_model(x[, keep == 1, drop = FALSE], y, family, weights, offset)
  wide <- refit(rep(1, ncol(x)))
  slope <- family$mu.eta(drop(rows %*% coef(wide)) + row_offset)

  points <- cbind(rows, row_offset)
  rownames(points) <- seq_len(nrow(rows))
  table <- fic::fic(
    wide,
    inds = submodels, inds0 = protected,
    focus = function(par, X) family$linkinv(drop(X %*% c(par, 1))),
    focus_deriv = t(rows * slope), X = points,
    # fic's own refits re-evaluate the call in a frame that lacks the weights and the offset.
    sub = lapply(seq_len(nrow(submodels)), function(i) refit(submodels[i, ])),
    tidy = FALSE
  )
  # The array is point (then their average) by column by submodel.
  lapply(
    c(estimate = "focus", bias = "bias", std_error = "se", rmse = "rmse.adj"),
    function(column) t(matrix(unclass(table)[seq_len(nrow(rows)), column, ], nrow(rows)))
  )
}
