// Debian's static Jansson refers to `stdin` in a way that a shared library cannot, from a function
// that Heddle never calls. This definition satisfies that reference, and library.bzl then hides it.
const void *const stdin = 0;
