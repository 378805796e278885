# Reduces R's objects to the vectors and lists that Python reads.

# Results: numbers, flags and text, with names or dimensions, and lists of these. See results.py.
as_result <- function(x) {
  if (is.null(x)) return(NULL)
  if (is.object(x)) {
    if (isS4(x)) x <- tryCatch(as.matrix(x), error = function(error) placeholder(x))
    if (is.factor(x)) x <- `names<-`(as.character(x), names(x))
  }
  if (is.list(x)) return(lapply(unclass(x), as_result))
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
  weights <- 0.5 + (seq_along(values) * 0.6180339887498949) %% 1
  min(sum((abs(values) + 0.5 * values) * weights), 1e300)
}

numbers_in <- function(x, depth) {
  if (depth == 0) return(numeric())
  within <- function(parts) as.double(unlist(lapply(parts, numbers_in, depth - 1), use.names = FALSE))
  switch(typeof(x),
    double = , integer = , logical = , raw = as.double(unclass(x)),
    list = within(unclass(x)),
    complex = c(Re(x), Im(x)),
    character = as.double(charToRaw(paste(enc2utf8(unclass(x)), collapse = " "))),
    S4 = within(attributes(x)),
    environment = within(as.list.environment(x, sorted = TRUE)),
    numeric()
  )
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
