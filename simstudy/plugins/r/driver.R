# Serves the functions of one user's file to simstudy. Requests and replies are serialised lists.

# All of our code lives in an environment that finds R's own functions before any of the user's.
local(envir = new.env(parent = .BaseNamespaceEnv), {
  # Text means the same on every machine only if R takes it for UTF-8. Platforms name such locales differently.
  for (locale in c("C.UTF-8", "en_US.UTF-8", ".UTF-8")) {
    if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
  }

  for (part in c("values.R", "models.R", "attached.R", "workspaces.R", "calls.R", "watch.R")) {
    sys.source(file.path(Sys.getenv("SIMSTUDY_DRIVER"), part), environment(), keep.source = FALSE)
  }

  # R compiles only long functions by itself, and these run in every call.
  for (name in c("start_afresh", "packed", "digest", "fitted_model")) {
    assign(name, compiler::cmpfun(get(name)))
  }

  connect <- function() {
    before <- options(socketOptions = "no-delay")
    on.exit(options(before))
    month <- 30 * 24 * 3600
    port <- as.integer(Sys.getenv("SIMSTUDY_PORT"))
    connection <- socketConnection("127.0.0.1", port, open = "a+b", blocking = TRUE, timeout = month)
    writeBin(charToRaw(Sys.getenv("SIMSTUDY_PASSWORD")), connection)
    connection
  }

  python <- connect()
  # Many scripts call closeAllConnections(), which must not see ours.
  watch("getAllConnections", bquote(return(setdiff(.(body(getAllConnections)), .(as.integer(python))))))
  Sys.unsetenv(c("SIMSTUDY_PORT", "SIMSTUDY_PASSWORD", "SIMSTUDY_DRIVER"))
  start_watching()

  repeat {
    request <- tryCatch(unserialize(python), error = function(closed) quit("no"))
    reply <- switch(request$do,
      load = load_function(request),
      call = call_function(request),
      convert = list(data = as_data(unserialize(request$data)))
    )
    bytes <- serialize(c(reply, take_seen()), NULL, xdr = FALSE, version = 2)
    writeBin(c(writeBin(length(bytes), raw(), endian = "little"), bytes), python)
  }
})
