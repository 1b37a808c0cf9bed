#include "fuzz/harness.h"
#include "fuzz/layer_driver.h"

/* A ServerHello that chooses a pre-shared key with CCM, and a CertificateRequest. */
static void choose_suite(struct nm_buffer *reply)
{
    nm_buffer_clear(reply);
    nm_buffer_add(reply, NM_SPAN("\x16\xfe\xfd\0\0\0\0\0\0\0\0\0\x3f"
                                 "\x02\0\0\x26\0\0\0\0\0\0\0\x26\xfe\xfd"));
    nm_buffer_add_run(reply, 0x99, 32);
    nm_buffer_add(reply, NM_SPAN("\0\xc0\xa8\0"
                                 "\x0d\0\0\x01\0\x01\0\0\0\0\0\x01\0"));
}

static const struct layer_turn turns[] = {
    { "psk_hello", choose_suite }, { "certificate" },        { "psk_key_exchange" },
    { "certificate_verify" },      { "change_cipher_spec" }, { "finished" },
    { "application_data" },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    layer_drive("dtls", turns, NM_COUNT(turns), nm_span_of(data, size));
    return 0;
}
