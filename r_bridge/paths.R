# The path routines take decreasing lambdas (or NULL for the package's own grid) and return the
# leading part of the path that the package solved.

glmnet_path <- function(x, y, family, weights, offset, alpha, penalty_factors, intercept,
                        threshold, max_iterations, lambdas = NULL, ties = NULL, ...) {
  columns <- seq_len(ncol(x))
  if (ncol(x) == 1 || all(penalty_factors == 0)) {
    # glmnet wants two columns, one of them penalised. A column of zeros never enters.
    x <- cbind(x, 0)
    penalty_factors <- c(penalty_factors, 1)
  }
  if (!intercept && family != "cox") {
    # glmnet drops constant columns even now. A row of no real weight makes them vary.
    x <- rbind(x, 0)
    y <- c(y, y[1])
    offset <- c(offset, offset[1])
    weights <- c(weights, 1e-30 * min(weights))
  }

  # glmnet divides the gaussian ridge term by the spread of y, and the factors by their mean.
  spread <- 1
  if (family == "gaussian") {
    centre <- if (intercept) weighted.mean(y - offset, weights) else 0
    spread <- sqrt(weighted.mean((y - offset - centre)^2, weights))
  }
  total <- alpha + (1 - alpha) * spread
  to_glmnet <- total * mean(penalty_factors)

  response <- switch(family,
    binomial = cbind(1 - y, y),
    cox = glmnet_response(y, ...),
    y
  )
  if (family == "cox") {
    # Cox's outer loop has limits of its own, which only the session's settings reach.
    before <- glmnet::glmnet.control()
    on.exit(glmnet::glmnet.control(epsnr = before$epsnr, mxitnr = before$mxitnr))
    glmnet::glmnet.control(epsnr = 10 * threshold, mxitnr = 1000)
  }

  solve_path <- function(...) {
    glmnet::glmnet(
      x, response,
      family = family, weights = weights, offset = offset, alpha = alpha / total,
      lambda = if (!is.null(lambdas)) lambdas * to_glmnet, penalty.factor = penalty_factors,
      standardize = intercept || family == "cox", ...
    )
  }
  # A Cox fit warns if the intercept is so much as mentioned.
  extras <- if (family == "cox") ties_argument(ties) else list(intercept = intercept)
  # Version 5 warns about the old arguments; version 4 accepts `control` and ignores it.
  limits <- list(thresh = threshold, maxit = max_iterations)
  fit <- do.call(solve_path, c(extras, if (is_glmnet_5()) list(control = limits) else limits))

  # A path that fails at its first value comes back as one empty model at lambda = Inf.
  solved <- !is.infinite(fit$lambda)
  list(
    lambdas = fit$lambda[solved] / to_glmnet,
    intercepts = if (family == "cox") numeric(sum(solved)) else fit$a0[solved],
    coefs = t(as.matrix(fit$beta)[columns, solved, drop = FALSE])
  )
}

is_glmnet_5 <- function() utils::packageVersion("glmnet") >= "5.0"

glmnet_abilities <- function() list(efron = is_glmnet_5())

ties_argument <- function(ties) if (is_glmnet_5()) list(cox.ties = ties)

glmnet_response <- function(event, time, entry = NULL, strata = NULL) {
  response <- survival_response(time, event, entry)
  if (is.null(strata)) response else glmnet::stratifySurv(response, match(strata, unique(strata)))
}

# One deviance for each column of x, a linear predictor without the offset.
glmnet_cox_deviance <- function(x, y, weights, offset, ties, ...) {
  fixed <- list(y = glmnet_response(y, ...), weights = weights, std.weights = FALSE)
  list(deviance = apply(x + offset, 2, function(eta) {
    if (anyNA(eta)) {
      return(NaN)
    }
    do.call(glmnet::coxnet.deviance, c(list(pred = eta - mean(eta)), fixed, ties_argument(ties)))
  }))
}

ncvreg_path <- function(x, y, family, weights, offset, penalty, gamma, penalty_factors,
                        threshold, max_iterations, lambdas = NULL) {
  stopifnot(all(weights == 1), all(offset == 0))
  solve_path <- function(...) {
    ncvreg::ncvreg(
      x, y,
      family = family, penalty = penalty, gamma = gamma, penalty.factor = penalty_factors,
      eps = threshold, max.iter = max_iterations, convex = FALSE, returnX = FALSE, ...
    )
  }
  steps <- lambdas
  if (family == "poisson" && !is.null(lambdas)) {
    # A long step overshoots, which ncvreg mistakes for saturation. Approach in short ones.
    between <- lambdas[1] * 0.9^(-60:200)
    steps <- sort(union(lambdas, between[between > min(lambdas)]), decreasing = TRUE)
  }
  fit <- if (is.null(steps)) solve_path() else solve_path(lambda = steps)

  # The value at which the iterations ran out is returned too, unconverged.
  solved <- cumsum(fit$iter) < max_iterations & (is.null(lambdas) | fit$lambda %in% lambdas)
  list(
    lambdas = fit$lambda[solved],
    intercepts = fit$beta[1, solved],
    coefs = t(fit$beta[-1, solved, drop = FALSE])
  )
}
