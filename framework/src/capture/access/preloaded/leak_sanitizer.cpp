// LeakSanitizer asks for these in a program that is built with it. NVIDIA's Sanitizer API leaks a
// few bytes, which would fail a program that has no leak of its own.

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libsanitizer-public.so\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(bugprone-reserved-identifier)
