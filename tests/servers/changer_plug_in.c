/* Loaded by the changer with dlopen. */
int plug_in_count(int limit);

int plug_in_count(int limit)
{
    int odd = 0;
    for (int i = 0; i < limit; i++)
        if (i % 2)
            odd++;
    return odd;
}
