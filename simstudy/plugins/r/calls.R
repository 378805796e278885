# Calls a loaded function once for each of many seeds.

# Some packages report a doubtful fit with a message, as lme4 does for a singular one.
doubtful_message <- "singular|rank.deficient|separation|(not|n't|fail.* to) converge"

# request$shared has the arguments that all calls get, and request$varying a list of values for each of the
# others. Those named in request$packed are serialised, so that each call unpacks a copy of its own.
call_function <- function(request) {
  workspace <- workspaces[[request$workspace]]
  enter(workspace)
  packages_before <<- count_packages()

  # Arguments are passed as variables, or messages and fitted models would spell out the data.
  scope <- list2env(request$shared, parent = globalenv())
  scope$.function <- workspace$target
  arguments <- lapply(request$variables, as.name)
  names(arguments) <- request$parameters
  call <- as.call(c(quote(.function), arguments))

  seeds <- request$seeds
  varying <- request$varying
  is_packed <- names(varying) %in% request$packed
  finish <- switch(request$returns,
    result = function(result) as_result(result, reads_models = TRUE, warnings[warned_in == place]),
    data = packed,
    record = as_record
  )

  count <- length(seeds)
  results <- vector("list", count)
  clock <- numeric(count) # when each call began
  failures <- rep(NA_character_, count)
  warnings <- character()
  warned_in <- integer()
  place <- 0L

  call_the_rest <- function() {
    while (place < count) {
      place <<- place + 1L
      start_afresh(workspace, seeds[place])
      for (column in seq_along(varying)) {
        value <- varying[[column]][[place]]
        scope[[names(varying)[column]]] <- if (is_packed[column]) unpacked(value) else value
      }
      clock[place] <<- Sys.time()
      results[place] <<- list(finish(eval(call, scope)))
    }
  }
  keep <- function(text) {
    warnings[length(warnings) + 1L] <<- text
    warned_in[length(warned_in) + 1L] <<- place
  }
  on_warning <- function(warning) {
    if (getOption("warn") >= 2) return() # R is to turn it into an error
    keep(paste("Warning:", conditionMessage(warning)[1]))
    tryInvokeRestart("muffleWarning")
  }
  on_message <- function(message) {
    text <- conditionMessage(message)[1]
    if (!grepl(doubtful_message, text, ignore.case = TRUE)) return()
    keep(paste("Message:", text))
    tryInvokeRestart("muffleMessage")
  }
  on_error <- function(error) {
    failures[place] <<- paste(conditionMessage(error), collapse = " ")
  }

  # Setting up handlers takes as long as a small fit, so it is done again only after an error.
  while (place < count) {
    tryCatch(
      withCallingHandlers(call_the_rest(), warning = on_warning, message = on_message),
      error = on_error
    )
  }
  start_afresh(workspace, 0)

  list(
    results = stacked(results[is.na(failures)]),
    seconds = pmax(diff(c(clock, Sys.time())), 0),
    failures = failures,
    warnings = warnings,
    warned_in = warned_in
  )
}
