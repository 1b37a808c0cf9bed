/* A device with 2,000 of each kind of item, served by libmodbus. Usage: modbus_device PORT */
#include <modbus/modbus.h>
#include <stdlib.h>

enum { ITEMS = 2000 };

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    modbus_t *device = modbus_new_tcp("127.0.0.1", (int)strtol(argv[1], NULL, 10));
    modbus_mapping_t *items = modbus_mapping_new(ITEMS, ITEMS, ITEMS, ITEMS);
    int listener = modbus_tcp_listen(device, 1);
    /* The library sleeps this long before it refuses a request. */
    modbus_set_response_timeout(device, 0, 1);
    while (listener >= 0 && modbus_tcp_accept(device, &listener) >= 0) {
        uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH] = { 0 };
        for (int size; (size = modbus_receive(device, request)) >= 0;)
            modbus_reply(device, request, size, items);
        modbus_close(device);
    }
    return 1;
}
