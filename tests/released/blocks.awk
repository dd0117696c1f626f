# Writes each Rust code block of a Markdown file, or of a Rust file's doc comments, as a program, the
# way rustdoc would. Prints FILE:LINE for each. The variable `into` is the directory for the programs.

function write_program(    name, path) {
  name = FILENAME ":" opened
  print name
  gsub(/[^A-Za-z0-9]/, "_", name)
  path = into "/" name ".rs"
  if (code ~ /fn main\(/)
    print code > path
  else if (code ~ /\(\(\)\)[ \n]*$/)
    print "fn main() { fn block() -> Result<(), impl core::fmt::Debug> {\n" code "} }" > path
  else
    print "fn main() {\n" code "}" > path
  close(path)
}

FILENAME ~ /\.rs$/ && !sub(/^ *\/\/[\/!] ?/, "") { next }

/^ *```/ {
  if (opened) {
    if (must_build) write_program()
    opened = 0
  } else {
    opened = FNR
    code = ""
    must_build = /^ *```((rust|no_run|should_panic),?)*$/
  }
  next
}

opened {
  # rustdoc hides a line that starts with `# `, and compiles the rest of it.
  sub(/^ *#( |$)/, "")
  code = code $0 "\n"
}
