# Run a routine quietly, leave the session as found, and hand conditions back as text.
guarded <- function(routine, package, ...) {
  if (!nzchar(system.file(package = package))) {
    return(list(missing = package))
  }
  restore_random_state <- save_random_state()
  old_options <- options()
  on.exit({
    restore_random_state()
    options(old_options)
  })

  warnings <- character()
  record <- function(condition) {
    warnings <<- union(warnings, conditionMessage(condition))
    tryInvokeRestart("muffleWarning")
  }
  utils::capture.output(outcome <- tryCatch(
    withCallingHandlers(
      {
        loadNamespace(package)
        options(show.error.messages = FALSE) # try() would print to the console.
        list(value = routine(...))
      },
      warning = record,
      message = function(condition) tryInvokeRestart("muffleMessage")
    ),
    error = function(condition) list(error = conditionMessage(condition))
  ))
  c(outcome, list(warnings = warnings))
}

save_random_state <- function() {
  seed <- globalenv()$.Random.seed
  kinds <- RNGkind()
  function() {
    if (!identical(RNGkind(), kinds)) {
      suppressWarnings(RNGkind(kinds[1], kinds[2], kinds[3]))
    }
    if (!is.null(seed)) {
      assign(".Random.seed", seed, envir = globalenv())
    } else if (!is.null(globalenv()$.Random.seed)) {
      rm(".Random.seed", envir = globalenv())
    }
  }
}
