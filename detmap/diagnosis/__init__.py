"""What looks wrong with the input, as a refusal or a note."""
