AC_INIT([miniprof], [0.1.0])
AC_CONFIG_SRCDIR([common/protocol.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Where gcc is too old, as on Debian 12 and 13, prefer a newer compiler beside it.
AS_CASE([$(gcc -dumpversion 2>/dev/null)], [1[[6-9]]*|[[2-9]][[0-9]]*], [compilers=gcc],
	[compilers="gcc-16 clang-22 gcc cc"])
AC_PROG_CC([$compilers])
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE

AC_MSG_CHECKING([whether $CC is GCC 16 or clang 22 or later, with C23])
saved_CFLAGS=$CFLAGS
CFLAGS="-std=gnu23 $CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
	#include <stdckdint.h>
	constexpr bool is_supported = __GNUC__ >= 16
	#ifdef __clang__
		|| __clang_major__ >= 22
	#endif
		;
	static_assert(is_supported && __STDC_VERSION__ >= 202311L);]])],
	[AC_MSG_RESULT([yes])],
	[AC_MSG_RESULT([no])
	 AC_MSG_ERROR([miniprof is written in C23 and needs GCC 16 or clang 22, but CC is
$($CC --version | head -n 1).
Install one (Debian: clang-22), and run configure again with CC=gcc-16 or CC=clang-22.])])
CFLAGS=$saved_CFLAGS

dnl The default, "cru", makes a deterministic ar warn about "u".
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [$AR_FLAGS])
AM_PROG_AR
LT_INIT

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([LIBEVENT], [libevent_core >= 2.1.12 libevent_extra])
PKG_CHECK_MODULES([NUMA], [numa])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl Only the headers are needed: the daemon loads the library when it meets a vendor's name.
AC_ARG_WITH([libpfm4], [AS_HELP_STRING([--without-libpfm4], [leave out vendor event names])])
have_libpfm4=no
AS_IF([test "$with_libpfm4" != no], [AC_CHECK_HEADER([perfmon/pfmlib.h], [have_libpfm4=yes])])
AS_IF([test "$have_libpfm4" = yes],
	[AC_SEARCH_LIBS([dlopen], [dl])
	 AC_DEFINE([HAVE_LIBPFM4], [1], [Define to resolve vendor event names.])],
	[test "$with_libpfm4" = yes], [AC_MSG_ERROR([libpfm4's headers are missing])])
AM_CONDITIONAL([HAVE_LIBPFM4], [test "$have_libpfm4" = yes])

AC_CHECK_PROGS([PYTEST], [pytest-3 pytest], [pytest])
AC_CHECK_PROGS([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wstrict-prototypes -Wmissing-prototypes"
WARNING_CFLAGS="$WARNING_CFLAGS -Wwrite-strings -Wpointer-arith"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_FILES([Makefile client/libminiprof/miniprof.pc])
AC_OUTPUT
