# Keeps what a call puts on R's search path from hiding the names that other calls use.

# Makes these the attached packages, in this order. Their namespaces stay loaded, so this is quick.
use_packages <- function(wanted) {
  # Detach from the front until what remains is the end of `wanted`.
  is_end_of_wanted <- function(packages) identical(rev(packages), rev(wanted)[seq_along(packages)])
  while (!is_end_of_wanted(.packages())) {
    detach(paste0("package:", .packages()[1]), character.only = TRUE, force = TRUE)
  }
  for (package in rev(wanted)) {
    if (!package %in% .packages()) suppressMessages(attachNamespace(package))
  }
}

data_places <- function() which(!startsWith(search(), "package:"))[-1] # the first is the global environment

# attach() puts data in front of what the file attached.
detach_newest_data <- function(count_to_keep) {
  while (length(data_places()) > count_to_keep) detach(pos = data_places()[1])
}
