survival_response <- function(time, event, entry = NULL) {
  if (is.null(entry)) survival::Surv(time, event) else survival::Surv(entry, time, event)
}

fit_cox <- function(x, y, time, weights, offset, ties, entry = NULL, strata = NULL, clusters = NULL) {
  data <- data.frame(shift = offset)
  data$x <- x
  data$response <- survival_response(time, y, entry)
  data$stratum <- strata
  model <- if (is.null(strata)) {
    response ~ x + offset(shift)
  } else {
    response ~ x + offset(shift) + strata(stratum)
  }
  # coxph knows strata() by its bare name, so the formula must be able to see it.
  environment(model) <- list2env(
    list(strata = survival::strata, offset = stats::offset, weights = weights, clusters = clusters),
    parent = topenv()
  )
  fit <- survival::coxph(
    model, data,
    weights = weights, cluster = clusters, robust = !is.null(clusters), ties = ties, model = TRUE,
    control = survival::coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)
  )
  if (anyNA(coef(fit))) {
    stop("a column of x is constant within risk sets or repeats others, so there is no unique fit")
  }
  fit
}

cox_summary <- function(...) {
  fit <- fit_cox(...)
  list(coef = coef(fit), covariance = as.matrix(fit$var), deviance = -2 * fit$loglik[2])
}

cox_curves <- function(..., rows, row_offset, at, row_strata = NULL) {
  fit <- fit_cox(...)
  hazard <- std_error <- matrix(0, nrow(rows), length(at))
  for (i in seq_len(nrow(rows))) {
    point <- data.frame(shift = row_offset[i])
    point$x <- rows[i, , drop = FALSE]
    point$stratum <- row_strata[i]
    curve <- survival::survfit(fit, newdata = point)
    step <- 1 + findInterval(at, curve$time)
    hazard[i, ] <- c(0, curve$cumhaz)[step]
    std_error[i, ] <- c(0, curve$std.err)[step]
  }
  list(hazard = hazard, std_error = std_error)
}
