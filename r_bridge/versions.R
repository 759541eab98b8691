# Print the version of R and of each installed package named on the command line.
cat("\nversion-of R", format(getRversion()), "\n")
for (name in commandArgs(trailingOnly = TRUE)) {
  if (nzchar(system.file(package = name))) {
    cat("version-of", name, utils::packageDescription(name, fields = "Version"), "\n")
  }
}
