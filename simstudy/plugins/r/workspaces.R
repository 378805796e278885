# Loads the user's file. Each generator, method and measure reads it into a workspace of its own, so that they
# share a process, but no variable or attached package. The workspace in use is R's global environment, as any
# script expects.

home <- getwd()
first_warn <- getOption("warn")
first_rng <- RNGkind()
workspaces <- list()
current <- NULL

# What reading the file attaches is the same for every workspace, and stays.
file_packages <- .packages()
file_data_count <- length(data_places())

global_variables <- function() as.list(globalenv(), all.names = TRUE)

enter <- function(workspace) {
  if (identical(workspace, current)) return()
  if (!is.null(current)) {
    current$variables <- global_variables()
    current$packages <- .packages()
  }
  if (!identical(workspace$packages, .packages())) use_packages(workspace$packages)
  rm(list = names(globalenv()), envir = globalenv())
  list2env(workspace$variables, globalenv())
  current <<- workspace
}

# What a call may change, and the next must not inherit.
remember_settings <- function(workspace) {
  workspace$folder <- getwd()
  workspace$options <- options()
  workspace$rng <- RNGkind()
  set.seed(0)
  workspace$rng_code <- globalenv()$.Random.seed[1]
}

# A copy of R's table of options, which is compared far more quickly than the options are set.
last_options <- NULL
lasting_options <- character()
packages_before <- 0

count_packages <- function() length(loadedNamespaces()) + length(search())

# Options that are new since the file was read are removed, unless they came with a package.
restore_options <- function(workspace) {
  added <- setdiff(names(.Options), names(workspace$options))
  if (count_packages() != packages_before) lasting_options <<- union(lasting_options, added)
  packages_before <<- count_packages()
  unwanted <- sapply(setdiff(added, lasting_options), function(name) NULL, simplify = FALSE)
  options(c(workspace$options, unwanted))
  last_options <<- as.pairlist(as.list(.Options))
}

last_search <- NULL

start_afresh <- function(workspace, seed) {
  if (!identical(search(), last_search)) {
    detach_newest_data(file_data_count)
    last_search <<- search()
  }
  if (!identical(.Options, last_options)) restore_options(workspace)
  if (!identical(getwd(), workspace$folder)) setwd(workspace$folder)
  set.seed(seed)
  if (.GlobalEnv$.Random.seed[1] != workspace$rng_code) {
    use_rng(workspace$rng)
    set.seed(seed)
  }
}

# Choosing R's old sampler warns each time.
use_rng <- function(kinds) suppressWarnings(RNGkind(kinds[1], kinds[2], kinds[3]))

# What .Rprofile defined belongs to every workspace.
first_variables <- global_variables()

load_function <- function(request) {
  workspace <- new.env()
  workspace$variables <- first_variables
  workspace$packages <- file_packages
  enter(workspace)
  setwd(home)
  options(warn = first_warn)
  use_rng(first_rng)
  set.seed(0)

  failure <- tryCatch(read_file(request$path), error = conditionMessage)
  file_packages <<- .packages()
  file_data_count <<- length(data_places())
  if (!is.null(failure)) return(list(failure = as.character(failure)[1]))
  functions <- Filter(is.function, as.list(globalenv(), sorted = TRUE))
  if (!request$name %in% names(functions)) return(list(defined = as.character(names(functions))))

  workspace$target <- functions[[request$name]]
  remember_settings(workspace)
  lasting_options <<- union(lasting_options, names(workspace$options))
  last_options <<- NULL
  workspaces[[length(workspaces) + 1]] <<- workspace
  found <- list(workspace = length(workspaces), libraries = libraries())
  c(found, describe_parameters(workspace$target, functions))
}

# library(lib.loc = ) loads from a folder that is not among .libPaths().
libraries <- function() {
  loaded <- vapply(setdiff(loadedNamespaces(), "base"), getNamespaceInfo, "", "path")
  unique(c(.libPaths(), dirname(loaded)))
}

read_file <- function(path) {
  # At a character that it cannot convert, R only warns, and skips the rest of the file.
  refuse_half_a_file <- function(warning) {
    if (grepl("invalid input found", conditionMessage(warning))) {
      stop(conditionMessage(warning), ". Save that file as UTF-8.", call. = FALSE)
    }
  }
  withCallingHandlers(source(path, encoding = "UTF-8-BOM"), warning = refuse_half_a_file)
  NULL
}

describe_parameters <- function(target, functions) {
  defaults <- as.list(formals(target))
  parameters <- as.character(names(defaults))
  has_no_default <- vapply(defaults, function(default) identical(default, quote(expr = )), NA)
  is_constant <- vapply(defaults, function(default) is.atomic(default) || is.null(default), NA)

  # In R a parameter with no default may be left out, if it is never used or is tested with missing().
  words <- all.names(body(target))
  helpers <- functions[intersect(words, names(functions))]
  helpers_words <- unlist(lapply(helpers, function(helper) all.names(body(helper))))
  tests_for_missing <- any(c("missing", "hasArg", "nargs") %in% c(words, helpers_words))
  is_required <- has_no_default & parameters %in% words & !tests_for_missing

  list(
    parameters = parameters,
    required = parameters[is_required],
    defaults = stacked(list(as_result(defaults[is_constant])))
  )
}
