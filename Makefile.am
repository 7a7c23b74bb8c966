ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include $(top_builddir)/config.h -I$(top_srcdir) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	$(JANSSON_CFLAGS) $(LIBEVENT_CFLAGS) $(NUMA_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(NCURSES_CFLAGS)
AM_CFLAGS = -std=gnu23 -pthread $(WARNING_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
sbin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
check_LIBRARIES =
TESTS =
MAN_PAGES =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy autogen.sh LICENSE quickstart.sh

include common/local.am
include collectors/local.am
include config/local.am
include daemon/local.am
include client/local.am
include completion/local.am
include systemd/local.am
include docs/local.am
include debian/local.am
include tests/local.am

# For .ci/lint.
.PHONY: print-compile-flags
print-compile-flags:
	$(info $(DEFS) $(DEFAULT_INCLUDES) $(LIBRARY_USER_CPPFLAGS) $(CMOCKA_CFLAGS) \
		$(CPPFLAGS) $(AM_CFLAGS))
