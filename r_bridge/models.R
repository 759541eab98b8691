make_family <- function(family, link) {
  list(gaussian = gaussian, binomial = binomial, poisson = poisson, gamma = Gamma)[[family]](link)
}

fit_model <- function(x, y, family, weights, offset) {
  if (qr(x * sqrt(weights))$rank < ncol(x)) {
    stop("the columns of x are linearly dependent, so the model has no unique fit")
  }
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

glm_summary <- function(x, y, family, link, weights, offset) {
  fit <- fit_model(x, y, make_family(family, link), weights, offset)
  details <- summary(fit)
  list(
    coef = coef(fit),
    covariance = vcov(details),
    dispersion = if (inherits(fit, "glm")) details$dispersion else details$sigma^2,
    deviance = deviance(fit)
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
