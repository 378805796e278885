# Notes what the user's code opens, so that a change to it makes stored fits stale.

seen <- new.env()

own_folders <- c(R.home(), R.home("share"), R.home("etc"), .libPaths(), tempdir())
own_folders <- union(own_folders, normalizePath(own_folders, mustWork = FALSE))

in_folders <- function(paths, folders) {
  with_slashes <- function(path) gsub("\\", "/", path, fixed = TRUE)
  is_inside <- outer(with_slashes(paths), paste0(with_slashes(folders), "/"), startsWith)
  rowSums(is_inside) > 0
}

note <- function(sort, path) {
  if (!is.character(path) || length(path) != 1 || is.na(path)) return()
  if (path %in% c("", "stdin", "clipboard") || grepl("://", path, fixed = TRUE)) return()
  path <- path.expand(path)
  if (!grepl("^([/\\\\]|[A-Za-z]:)", path)) path <- file.path(getwd(), path)
  if (!in_folders(path, own_folders)) seen[[sort]] <- union(seen[[sort]], path)
}

# Makes a function of base R evaluate `first` before all else. trace() does the same, but is slow to start.
watch <- function(name, first) {
  watched <- baseenv()[[name]]
  body(watched) <- call("{", first, body(watched))
  unlockBinding(name, baseenv())
  assign(name, watched, baseenv())
  lockBinding(name, baseenv())
}

start_watching <- function() {
  # source, read.csv, readRDS and their like all open one of these connections.
  for (name in c("file", "gzfile", "bzfile", "xzfile")) {
    watch(name, bquote(.(note)(if (grepl("^[wa]", open)) "written" else "read", description)))
  }
  watch("dyn.load", bquote(.(note)("read", x)))
}

# What is new since this was last called.
take_seen <- function() {
  noted <- as.list(seen)
  rm(list = names(seen), envir = seen)
  noted
}
