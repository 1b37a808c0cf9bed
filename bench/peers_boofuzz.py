#!/usr/bin/env python3
"""boofuzz's part of peers.py: as spfuzz_boofuzz.py, with a model of 32 FTP commands.

usage: peers_boofuzz.py FOLDER SECONDS PORT USER PASSWORD SERVER...
"""
import sys
from pathlib import Path

import spfuzz_boofuzz
from spfuzz_boofuzz import LOGIN

ARGUMENTS = {
    "MKD": "dir", "SIZE": "dir", "RMD": "dir", "DELE": "new.txt", "RNFR": "dir", "TYPE": "I",
    "REST": "0", "OPTS": "UTF8 ON", "SITE": "HELP", "PBSZ": "0", "PROT": "C", "AUTH": "TLS",
    "NOOP": "", "PWD": "", "CDUP": "", "ABOR": "", "PASV": "", "EPSV": "", "FEAT": "", "HELP": "",
}
MORE_COMMANDS = {
    **{verb: (argument, LOGIN) for verb, argument in ARGUMENTS.items()},
    "RNTO": ("other", [*LOGIN, "MKD", "RNFR"]),
    "APPE": ("new.txt", [*LOGIN, "PORT"]),
    "MLSD": ("dir", [*LOGIN, "PORT"]),
}

if __name__ == "__main__":
    if len(sys.argv) < 7:
        sys.exit(__doc__)
    folder, seconds, port, user, password, *server = sys.argv[1:]
    spfuzz_boofuzz.COMMANDS.update(MORE_COMMANDS, USER=(user, []), PASS=(password, ["USER"]))
    spfuzz_boofuzz.main("ftp", Path(folder), float(seconds), int(port), server)
