#!/bin/sh
# Packs what `make deb` installed in the folders of STAGE/debian:
# build-deb.sh STAGE VERSION OUT 'REQUIRED_LIBRARY...' 'SUGGESTED_LIBRARY...'
# Those are the libraries that are loaded on first use, which no linker knows of.
set -eu

here=$(realpath "$(dirname "$0")")
version=$2
out=$(realpath "$3")
cd "$1"

# pack NAME SECTION DEPENDS, with the package's other fields on standard input
pack() {
	install -d -m 755 "debian/$1/DEBIAN"
	install -D -m 644 "$here/../../LICENSE" "debian/$1/usr/share/doc/$1/copyright"
	cat >"debian/$1/DEBIAN/control" <<END
Package: $1
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEB_MAINTAINER:-Holdfast <root@localhost>}
Installed-Size: $(du -sk "debian/$1" | cut -f 1)
Section: $2
Priority: optional
Depends: $3
$(cat)
END
	dpkg-deb --root-owner-group --build "debian/$1" "$out"
}

packages_with() {
	owners=$(echo "$1" | xargs dpkg-query --search)
	echo "$owners" | cut -d : -f 1 | paste -s -d , | sed 's/,/, /g'
}

libraries_of() {
	found=$(dpkg-shlibdeps -O "$1")
	echo "${found#*=}, $required"
}

: >debian/control # dpkg-shlibdeps insists on one
required=$(packages_with "$4")
suggested=$(packages_with "$5")
optional="Recommends: ca-certificates, tzdata
Suggests: $suggested"

root=debian/holdfast
strip "$root/usr/bin/holdfast"
gzip -9n "$root"/usr/share/man/man?/*
rm "$root/usr/share/doc/holdfast/LICENSE"
install -D -m 644 "$root/usr/share/doc/holdfast/examples/holdfast.yml" "$root/etc/holdfast/holdfast.yml"
install -d -m 755 "$root/DEBIAN" "$root/etc/holdfast/conf.d"
install -m 755 "$here/postinst.sh" "$root/DEBIAN/postinst"
install -m 755 "$here/prerm.sh" "$root/DEBIAN/prerm"
echo /etc/holdfast/holdfast.yml >"$root/DEBIAN/conffiles"
libraries=$(libraries_of "$root/usr/bin/holdfast")
pack holdfast admin "$libraries, passwd" <<END
$optional
Description: log shipper for machines that lose power and network
 Holdfast stores events in a compressed, synced spool and delivers them at
 least once and in order to each output, resuming after crashes and outages.
END

root=debian/libholdfast1
strip --strip-unneeded "$root"/usr/lib/*/libholdfast.so.1
install -d -m 755 "$root/DEBIAN"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
echo "libholdfast 1 libholdfast1 (>= $version)" >"$root/DEBIAN/shlibs"
libraries=$(libraries_of "$root"/usr/lib/*/libholdfast.so.1)
pack libholdfast1 libs "$libraries" <<END
$optional
Description: Holdfast's spool and outputs as a library
 With it a program stores its own events in a synced spool and has them delivered.
END

gzip -9n debian/libholdfast-dev/usr/share/man/man3/*
pack libholdfast-dev libdevel "libholdfast1 (= $version)" <<END
Description: header and manual of libholdfast
 For building programs that publish events, and shippers with types of their own.
END
