# Reduces R's objects to the vectors and lists that Python reads.

# Results: numbers, flags and text, with names or dimensions, and lists of these. See results.py.
# A method's tests and fitted models are read too, given the `warnings` of its call.
as_result <- function(x, reads_models = FALSE, warnings = NULL) {
  if (is.null(x)) return(NULL)
  if (is.object(x)) {
    if (reads_models && inherits(x, "htest")) return(read_test(x))
    if (reads_models && inherits(x, "survdiff")) return(read_log_rank(x))
    if (reads_models && is_model(x)) return(read_model(x, warnings))
    if (reads_models && is.list(x) && is.call(.subset2(x, "call"))) {
      stop("returned a model of class ", class(x)[1], ", which has no vcov. Return its estimates")
    }
    if (isS4(x)) x <- tryCatch(as.matrix(x), error = function(error) placeholder(x))
    if (is.factor(x)) x <- `names<-`(as.character(x), names(x))
  }
  if (is.list(x)) {
    items <- as.list(unclass(x))
    attributes(items) <- list(names = names(items))
    for (place in seq_along(items)) {
      may_be_model <- reads_models && !identical(names(items)[place], "extras")
      items[place] <- list(as_result(items[[place]], may_be_model, warnings))
    }
    return(items)
  }
  if (!(is.numeric(x) || is.logical(x) || is.character(x))) return(placeholder(x))

  # Python's integers and flags have no NA.
  if (!is.character(x) && anyNA(x)) storage.mode(x) <- "double"
  if (is.null(attributes(x))) return(x)
  if (sum(dim(x) > 1) > 1) return(array(as.vector(x), dim(x)))
  labels <- names(x)
  if (is.matrix(x)) labels <- if (ncol(x) == 1) rownames(x) else colnames(x)
  `names<-`(as.vector(x), labels)
}

placeholder <- function(x) paste0("<", class(x)[1], ">")

# Results of one shape are sent as columns, which Python reads several times faster than one result at a time.
stacked <- function(results) {
  is_alike <- function(property) length(unique(lapply(results, property))) == 1
  if (is_alike(typeof) && is.raw(results[[1]])) return(list(bytes = results))
  if (!(is_alike(typeof) && is_alike(length) && is_alike(attributes))) {
    return(list(unlike = lapply(results, function(result) stacked(list(result)))))
  }
  first <- results[[1]]
  content <- if (is.list(first)) {
    lapply(seq_along(first), function(place) stacked(lapply(results, .subset2, place)))
  } else {
    unlist(results, use.names = FALSE)
  }
  c(list(count = length(results), content = content), attributes(first))
}

# A generator's data stay as R made them. Python keeps the bytes, and hands them to each method.
packed <- function(data) {
  if (!is.null(data)) list(bytes = serialize(data, NULL, xdr = FALSE), digest = digest(data))
}

unpacked <- function(bytes) {
  data <- unserialize(bytes)
  may_have_table <- length(grepRaw("data.table", bytes, fixed = TRUE)) > 0
  if (may_have_table && requireNamespace("data.table", quietly = TRUE)) with_spare_columns(data) else data
}

# A data.table that is read back has no room for new columns. A helper's `:=` would then change only a copy.
with_spare_columns <- function(x) {
  if (inherits(x, "data.table")) return(data.table::setalloccol(x))
  if (is.list(x) && !is.object(x)) x[] <- lapply(x, with_spare_columns)
  x
}

# What a generator returns if the study gives no truth: the fields of a Sample or of a Dataset.
as_record <- function(x) {
  if (!is.list(x) || is.object(x)) return(paste("an object of class", class(x)[1]))
  if (setequal(names(x), c("data", "truth"))) {
    return(list(data = packed(x[["data"]]), truth = as_result(as.list(x[["truth"]]))))
  }
  # A matrix with one column is still a matrix.
  lapply(x, function(field) {
    if (is.data.frame(field) || isS4(field)) field <- as.matrix(field)
    if (is.matrix(field) && is.numeric(field)) return(array(as.double(field), dim(field)))
    as_result(field)
  })
}

# A number that tells one data set from another. It is a weighted sum, as in records/digests.py, because
# machines that draw the same data may round them differently.
digest <- function(data) {
  values <- numbers_in(data, depth = 8)
  values[!is.finite(values)] <- 0.25
  places <- seq_along(values) * 0.6180339887498949
  weights <- 0.5 + places - floor(places)
  min(sum((abs(values) + 0.5 * values) * weights), 1e300)
}

numbers_in <- function(x, depth) {
  if (isS4(x) && typeof(x) == "S4") x <- attributes(x)
  if (is.environment(x)) x <- as.list.environment(x, sorted = TRUE)
  if (!is.atomic(x) && !is.list(x)) return(numeric())
  x <- unclass(x)
  if (is.numeric(x) || is.logical(x) || is.raw(x)) return(as.double(x))
  if (is.character(x)) return(as.double(charToRaw(paste(enc2utf8(x), collapse = " "))))
  if (is.complex(x)) return(c(Re(x), Im(x)))
  if (depth == 0) return(numeric())
  for (place in seq_along(x)) {
    if (!is.double(x[[place]])) x[[place]] <- numbers_in(x[[place]], depth - 1)
  }
  as.double(unlist(x, use.names = FALSE))
}

# Data for a Python method: each vector with the attributes that give it its meaning. See from_r.py, which
# refuses any class that it does not know.
as_data <- function(x) {
  if (is.null(x)) return(NULL)
  unknown <- function(what) structure(list(), class = what)
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (inherits(x, "AsIs")) oldClass(x) <- setdiff(oldClass(x), "AsIs")
  is_container <- is.list(x) && (!is.object(x) || is.data.frame(x))
  if (isS4(x) || !(is.atomic(x) || is_container)) return(unknown(class(x)[1]))
  if (is.character(x) && !all(validEnc(x))) return(unknown("text in an unknown encoding"))
  if (is.raw(x)) return(as.vector(x))

  meaningful <- c("dim", "dimnames", "names", "row.names", "levels", "tzone", "units", "class")
  kept <- attributes(x)[intersect(meaningful, names(attributes(x)))]
  values <- if (is.list(x)) lapply(unclass(x), as_data) else unclass(x)
  attributes(values) <- kept
  values
}
