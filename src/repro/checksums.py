"""A description's checksums, by their names there, for the reproducers that call them.

The layout is that of runtime.py.
"""
import binascii
import functools
import zlib


def crc32(data: bytes) -> int:
    return zlib.crc32(data)


def adler32(data: bytes) -> int:
    return zlib.adler32(data)


def crc32c(data: bytes) -> int:
    return reflected_crc(data, 0x82f63b78, 0xffffffff) ^ 0xffffffff


def crc16_modbus(data: bytes) -> int:
    return reflected_crc(data, 0xa001, 0xffff)


def crc16_ccitt(data: bytes) -> int:
    return binascii.crc_hqx(data, 0xffff)


def crc16_xmodem(data: bytes) -> int:
    return binascii.crc_hqx(data, 0)


def sum8(data: bytes) -> int:
    return sum(data) % 256


def xor8(data: bytes) -> int:
    return functools.reduce(int.__xor__, data, 0)


def internet(data: bytes) -> int:
    total = sum(data[::2]) * 256 + sum(data[1::2])
    return -total % 65535 if total else 65535


def reflected_crc(data: bytes, polynomial: int, crc: int) -> int:
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ polynomial * (crc & 1)
    return crc
