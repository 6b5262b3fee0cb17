// Debian's static libelf keeps its last error in thread-local storage of a kind that a shared
// library cannot have. Heddle never reads that error. This definition keeps the object that holds
// it out of the link, and library.bzl then hides it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __libelf_seterrno(int value) { (void)value; }
